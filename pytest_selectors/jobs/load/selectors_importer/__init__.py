"""The program that imports what `inventory.load` names.

It runs in the user's interpreter, which may lack pytest-selectors, so it uses only the standard
library and its own modules. Its name is one that the user's code will not want for itself.
"""
