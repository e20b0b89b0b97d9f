"""Tells ``xsparse check`` which call is about to be made, which also shows that none has hung."""

current = {"function": "", "call": ""}
"""The function and the call that were announced last."""

listeners = []


def announce(call, function=None):
    """Name a call, and its function if that is another than before."""
    current.update(call=call, function=function or current["function"])
    for listener in listeners:
        listener(**current)
