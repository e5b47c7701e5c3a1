"""The database backend of cluster mode. Django looks for it in the module `base`."""
