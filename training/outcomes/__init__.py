"""Learning from the outcomes of whole cases, with no cell labelled."""
