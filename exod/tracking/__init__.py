"""Estimation of the hidden variable from transitions."""
