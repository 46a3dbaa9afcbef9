"""The intent stage: paths, crossing and risk."""
