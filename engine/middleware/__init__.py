"""The layers that every attempt passes through, one a file. `stack` puts them in order."""
