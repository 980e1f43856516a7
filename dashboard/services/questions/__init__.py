"""What the commands ask. Each question has one answer and one service, whether it is asked here or through a server.

A client imports these modules too, so the engine is imported lazily.
"""
