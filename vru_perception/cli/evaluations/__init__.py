"""The arguments and tables of each `vru-perception eval` benchmark."""
