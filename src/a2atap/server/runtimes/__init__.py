"""Sends Node and Java, which ignore the usual proxy variables, through the forward proxy."""
