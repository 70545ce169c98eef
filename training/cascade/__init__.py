"""The cost-aware cascade of Raykar, Krishnapuram and Yu (KDD 2010), on tables and on cells."""
