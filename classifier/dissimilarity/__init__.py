"""Classifiers that know objects only by their dissimilarities. Equation numbers with a point are Duin's."""
