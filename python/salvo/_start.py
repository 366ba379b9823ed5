"""Starts an interpreter by its path, since the script may have found the package by a sys.path of its own."""

import os
import sys

if __name__ == "__main__":
    package = os.path.dirname(os.path.abspath(__file__))
    sys.path[:] = [folder for folder in sys.path if os.path.realpath(folder) != os.path.realpath(package)]
    sys.path.append(os.path.dirname(package))

    from salvo._interpreter import main

    main()
