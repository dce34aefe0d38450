"""The page of a result. The core has the frame, and an algorithm's ``report`` function fills it."""
