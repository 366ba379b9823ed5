"""A concurrent.futures.Executor whose calls are the tasks of a Salvo job.

docs/python.md is the manual. In the script:

    _executor.py   the Executor, its futures and its map
    _packing.py    turns a call into a key, a payload and blobs
    _pieces.py     pickles the parts of a call, and sends each once
    _context.py    what calls have around them: options, folder, variables, modules
    _identity.py   the digest of an object, which is the same in every run
    _hints.py      the annotations and types that cloudpickle cannot take
    _modules.py    the sources and the packages that some modules stand on
    _script.py     what the script has assigned in those modules, and its seeds
    _titles.py     how a call and its result are shown
    _commands.py   the digest of a line of shell
    _link.py       the salvo process, and the threads that speak to it

In each slot, _start.py runs _interpreter.py, and _inputs.py and _foreign.py find the files that its calls read.
Both sides use _results.py and _generators.py.
"""

from ._executor import Executor
from ._link import JobError
from ._results import Row, TaskError

__all__ = ["Executor", "JobError", "Row", "TaskError"]
