"""Asks one question with each provider's official client, and reports what that client understood.

The libraries are slow to import, so each is imported where it is used.
"""

import json
import os
from functools import cache, partial
from typing import NamedTuple

os.environ["AWS_EC2_METADATA_DISABLED"] = "true"  # botocore must not look for an instance's credentials

MODEL, SYSTEM = "tiny-1", "Be brief."
EARLIER_CALL, EARLIER_RESULT = ("call_0", "rate", {"of": "EUR"}), "1.10"
"""Each conversation has a first question, this tool call, its result, and then the question."""
FIRST_QUESTION = "What is a euro worth?"


class Understood(NamedTuple):
    text: str
    tools: list
    input_tokens: int
    output_tokens: int


@cache
def openai_client(url, key, azure=False):
    import openai

    options = {"api_key": key, "_strict_response_validation": True}
    if azure:
        return openai.AzureOpenAI(azure_endpoint=url, api_version="2025-04-01-preview", **options)
    return openai.OpenAI(base_url=f"{url}/v1", **options)


def openai_chat(url, key, question, stream, azure=False):
    id, name, arguments = EARLIER_CALL
    call = {"id": id, "type": "function", "function": {"name": name, "arguments": json.dumps(arguments)}}
    messages = [
        {"role": "developer", "content": SYSTEM},
        {"role": "user", "content": FIRST_QUESTION},
        {"role": "assistant", "content": None, "tool_calls": [call]},
        {"role": "tool", "tool_call_id": id, "content": EARLIER_RESULT},
        {"role": "user", "content": [{"type": "text", "text": question}]},
    ]
    api = openai_client(url, key, azure).chat.completions
    if stream:
        with api.stream(model=MODEL, messages=messages, stream_options={"include_usage": True}) as events:
            completion = events.get_final_completion()
    else:
        completion = api.create(model=MODEL, messages=messages)
    message, usage = completion.choices[0].message, completion.usage
    tools = [(each.id, each.function.name, json.loads(each.function.arguments)) for each in message.tool_calls or []]
    return Understood(message.content or "", tools, usage.prompt_tokens, usage.completion_tokens)


def openai_responses(url, key, question, stream):
    id, name, arguments = EARLIER_CALL
    items = [
        {"role": "user", "content": FIRST_QUESTION},
        {"type": "function_call", "call_id": id, "name": name, "arguments": json.dumps(arguments)},
        {"type": "function_call_output", "call_id": id, "output": EARLIER_RESULT},
        {"role": "user", "content": [{"type": "input_text", "text": question}]},
    ]
    response = openai_client(url, key).responses.create(model=MODEL, instructions=SYSTEM, input=items, stream=stream)
    if stream:
        response = list(response)[-1].response
    if response.error:
        raise RuntimeError(response.error.message)
    calls = [item for item in response.output if item.type == "function_call"]
    tools = [(each.call_id, each.name, json.loads(each.arguments)) for each in calls]
    return Understood(response.output_text, tools, response.usage.input_tokens, response.usage.output_tokens)


@cache
def anthropic_client(url, key, on=None):
    import anthropic

    options = {"base_url": url, "_strict_response_validation": True}
    if on == "vertex":
        return anthropic.AnthropicVertex(region="us-east5", project_id="trips", access_token=key, **options)
    if on == "bedrock":
        signing = {"aws_access_key": "AKIA" + key[-16:].upper(), "aws_secret_key": key, "aws_region": "us-east-1"}
        return anthropic.AnthropicBedrock(**signing, **options)
    return anthropic.Anthropic(api_key=key, **options)


def anthropic_messages(url, key, question, stream, on=None):
    id, name, arguments = EARLIER_CALL
    result = {"type": "tool_result", "tool_use_id": id, "content": [{"type": "text", "text": EARLIER_RESULT}]}
    messages = [
        {"role": "user", "content": FIRST_QUESTION},
        {"role": "assistant", "content": [{"type": "tool_use", "id": id, "name": name, "input": arguments}]},
        {"role": "user", "content": [result, {"type": "text", "text": question}]},
    ]
    api = anthropic_client(url, key, on).messages
    asked = {"model": MODEL, "max_tokens": 99, "system": SYSTEM, "messages": messages}
    if stream:
        with api.stream(**asked) as events:
            message = events.get_final_message()
    else:
        message = api.create(**asked)
    usage, text = message.usage, "".join(block.text for block in message.content if block.type == "text")
    tools = [(block.id, block.name, block.input) for block in message.content if block.type == "tool_use"]
    prompt_tokens = usage.input_tokens + usage.cache_read_input_tokens + usage.cache_creation_input_tokens
    return Understood(text, tools, prompt_tokens, usage.output_tokens)


@cache
def gemini_client(url, key, vertex=False):
    from google import genai
    from google.oauth2.credentials import Credentials

    options = {"base_url": url, "retry_options": {"attempts": 3}}
    if vertex:
        login = {"project": "trips", "location": "us-east5", "credentials": Credentials(key)}
        return genai.Client(vertexai=True, http_options=options, **login)
    return genai.Client(vertexai=False, api_key=key, http_options=options)


def gemini(url, key, question, stream, vertex=False):
    id, name, arguments = EARLIER_CALL
    result = {"function_response": {"id": id, "name": name, "response": {"output": EARLIER_RESULT}}}
    contents = [
        {"role": "user", "parts": [{"text": FIRST_QUESTION}]},
        {"role": "model", "parts": [{"function_call": {"id": id, "name": name, "args": arguments}}]},
        {"role": "user", "parts": [result, {"text": question}]},
    ]
    api = gemini_client(url, key, vertex).models
    asked = {"model": MODEL, "contents": contents, "config": {"system_instruction": SYSTEM}}
    chunks = list(api.generate_content_stream(**asked)) if stream else [api.generate_content(**asked)]
    text = "".join(part.text or "" for chunk in chunks for part in chunk.parts if not part.thought)
    tools = [(call.id, call.name, call.args) for chunk in chunks for call in chunk.function_calls or []]
    usage = chunks[-1].usage_metadata
    return Understood(text, tools, usage.prompt_token_count, usage.total_token_count - usage.prompt_token_count)


@cache
def bedrock_client(url, key):
    import boto3

    signing = {"aws_access_key_id": "AKIA" + key[-16:].upper(), "aws_secret_access_key": key}
    return boto3.client("bedrock-runtime", endpoint_url=url, region_name="us-east-1", **signing)


def bedrock_converse(url, key, question, stream):
    id, name, arguments = EARLIER_CALL
    result = {"toolResult": {"toolUseId": id, "content": [{"text": EARLIER_RESULT}]}}
    messages = [
        {"role": "user", "content": [{"text": FIRST_QUESTION}]},
        {"role": "assistant", "content": [{"toolUse": {"toolUseId": id, "name": name, "input": arguments}}]},
        {"role": "user", "content": [result, {"text": question}]},
    ]
    api, asked = bedrock_client(url, key), {"modelId": MODEL, "system": [{"text": SYSTEM}], "messages": messages}
    if stream:
        blocks, usage = _converse_blocks(list(api.converse_stream(**asked)["stream"]))
    else:
        response = api.converse(**asked)
        blocks, usage = response["output"]["message"]["content"], response["usage"]
    tools = [(use["toolUseId"], use["name"], use["input"]) for block in blocks if (use := block.get("toolUse"))]
    text = "".join(block.get("text", "") for block in blocks)
    return Understood(text, tools, usage["totalTokens"] - usage["outputTokens"], usage["outputTokens"])


def _converse_blocks(events):
    """boto3 leaves it to its user to put a stream together."""
    deltas = [event["contentBlockDelta"] for event in events if "contentBlockDelta" in event]
    blocks = [each["delta"] for each in deltas if "text" in each["delta"]]
    for start in (event["contentBlockStart"] for event in events if "contentBlockStart" in event):
        own = [each["delta"] for each in deltas if each["contentBlockIndex"] == start["contentBlockIndex"]]
        arguments = json.loads("".join(delta["toolUse"]["input"] for delta in own))
        blocks.append({"toolUse": start["start"]["toolUse"] | {"input": arguments}})
    return blocks, events[-1]["metadata"]["usage"]


@cache
def ollama_client(url, key):
    import ollama

    return ollama.Client(url, headers={"Authorization": f"Bearer {key}"})


def ollama_chat(url, key, question, stream):
    _, name, arguments = EARLIER_CALL
    messages = [
        {"role": "system", "content": SYSTEM},
        {"role": "user", "content": FIRST_QUESTION},
        {"role": "assistant", "tool_calls": [{"function": {"name": name, "arguments": arguments}}]},
        {"role": "tool", "tool_name": name, "content": EARLIER_RESULT},
        {"role": "user", "content": question},
    ]
    reply = ollama_client(url, key).chat(MODEL, messages, stream=stream)
    lines = list(reply) if stream else [reply]
    calls = [call.function for line in lines for call in line.message.tool_calls or []]
    text, tools = "".join(line.message.content for line in lines), [(None, each.name, each.arguments) for each in calls]
    return Understood(text, tools, lines[-1].prompt_eval_count, lines[-1].eval_count)


def ollama_generate(url, key, question, stream):
    reply = ollama_client(url, key).generate(MODEL, question, system=SYSTEM, stream=stream)
    lines = list(reply) if stream else [reply]
    return Understood("".join(line.response for line in lines), [], lines[-1].prompt_eval_count, lines[-1].eval_count)


CLIENTS = {
    "openai chat": openai_chat,
    "openai azure": partial(openai_chat, azure=True),
    "openai responses": openai_responses,
    "anthropic messages": anthropic_messages,
    "anthropic vertex": partial(anthropic_messages, on="vertex"),
    "gemini api": gemini,
    "gemini vertex": partial(gemini, vertex=True),
    "bedrock converse": bedrock_converse,
    "bedrock invoke": partial(anthropic_messages, on="bedrock"),
    "ollama chat": ollama_chat,
    "ollama generate": ollama_generate,
}
"""Each name starts with the provider's."""
