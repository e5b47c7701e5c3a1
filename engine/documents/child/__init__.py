"""The program that opens documents, in a process of its own, because native parsers can crash or hang.

It is started as the top-level package `child`, so that it loads neither the engine nor Django. Its modules
must therefore import each other relatively, and nothing else of this project.
"""
