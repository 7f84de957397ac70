"""The adapters between the injection loop and its hosts: pymoo, `Advisor`, and the algorithms of a study."""
