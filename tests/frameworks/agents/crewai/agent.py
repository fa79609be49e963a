"""CrewAI: OpenAI's Chat Completions with structured output, and its own A2A delegation."""

import os
import sys

from crewai import Agent, Crew, Task
from crewai.a2a import A2AClientConfig

planner = Agent(
    role="Planner",
    goal="Plan trips",
    backstory="You leave rooms to the hotel agent.",
    llm="gpt-4.1",
    a2a=A2AClientConfig(endpoint=os.environ["HOTELS_URL"] + "/.well-known/agent-card.json"),
)
task = Task(description=sys.argv[1], expected_output="A plan in one sentence.", agent=planner)
print(Crew(agents=[planner], tasks=[task]).kickoff())
