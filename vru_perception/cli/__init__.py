"""The vru-perception command."""
