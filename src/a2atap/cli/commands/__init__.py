"""One module for each command, in one package for each heading of `a2atap --help`."""
