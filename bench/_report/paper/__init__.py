"""The files for a paper: the table of results, the protocol and the bibliography."""
