"""The middleware that has a mock agent answer in the peer's place. `a2atap.mock` has the agent."""

from a2atap.mock.agent import MockAgent
from a2atap.model.response_stream import Response
from a2atap.pipeline.context import CallContext
from a2atap.pipeline.handler import Handler


async def answer_as_mock(agent: MockAgent, call: CallContext, next_handler: Handler) -> Response:
    """Answers every request, since there is no peer to pass one on to."""
    assert call.connection
    return await agent.answer(call.request, call.connection.client[0], call.a2a_request)
