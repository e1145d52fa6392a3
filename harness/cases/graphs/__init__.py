"""Lists short graphs, for the faults that one operator cannot show."""
