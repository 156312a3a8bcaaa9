"""The default statistic: a likelihood ratio averaged over alternatives."""
