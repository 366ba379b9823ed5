"""Numba's functions pickle themselves, with a random id."""

SCRIPT = """
    import json, os, numba, salvo, model
    SCALE = 1
    @numba.njit
    def scaled(x): return x * SCALE
    @numba.vectorize
    def shifted(x): return x + model.SHIFT
    def run(function): return int(function(2)), os.urandom(8).hex()
    with salvo.Executor("job.salvo", max_workers=1) as pool:
        results = [pool.submit(run, scaled).result(), pool.submit(run, shifted).result()]
        SCALE = 5
        print(json.dumps([*results, pool.submit(run, scaled).result()]))
"""


def test_compiled_functions_follow_their_globals_and_resume(project):
    project.write("model.py", "SHIFT = 1")
    first = project.run(SCRIPT)
    assert [value for value, _ in first] == [2, 3, 10]
    project.write("model.py", "SHIFT = 20")
    second = project.run(SCRIPT)
    assert second[1][0] == 22
    assert second[::2] == first[::2]
