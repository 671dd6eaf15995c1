"""brine's Python worker. It calls one function or state at a time, and knows nothing of locks, records or requisites.

It runs on Python 3.6 and later, and needs only the standard library until a call needs Salt.
"""
