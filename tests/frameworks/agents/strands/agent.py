"""Strands: Bedrock's ConverseStream, and the A2A client tool that Strands ships."""

import os
import sys

from strands import Agent
from strands.vended_tools import make_a2a_client

hotels = make_a2a_client(allowed_endpoints=[os.environ["HOTELS_URL"]])
planner = Agent(model="us.amazon.nova-pro-v1:0", system_prompt="You plan trips.", tools=[hotels])
planner(sys.argv[1])
