"""Loss functions of network outputs and the targets that `learn.data` builds.

A function that returns a dictionary returns weighted terms, whose sum is the total loss.
"""
