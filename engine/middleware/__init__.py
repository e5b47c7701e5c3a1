"""The middleware layers that wrap every attempt, one in each module. `stack` puts them in order."""
