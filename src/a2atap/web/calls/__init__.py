"""The calls that the page makes, for Chat and for sending a recorded call again.

tap_route      Decides whether a call goes through the running tap
page_client    Makes and records the calls to one peer, and reports on each as it goes
conversations  Keeps Chat's clients between requests, and closes them
peers          Lists the peers that Chat offers
interfaces     Lists the interfaces that Chat offers, and checks the one that was chosen
"""
