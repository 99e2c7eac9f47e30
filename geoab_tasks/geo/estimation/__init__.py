"""Counterfactual estimators, their backtested error, and the lift of a test."""
