"""The compiled core. Inner loops run over many windows (lanes), so that their lookups overlap.

`paths` holds the lanes' cumulative counts as [cut, (discordant, difference sum), lane].
"""
