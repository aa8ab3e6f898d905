"""OpenAI's images endpoint."""

import base64
import time

from aiohttp import web

from tests.support import media
from tests.support.loopback import reply

KEY = "sk-simulated-openai-key-0123456789"


def error(status, message, *, type="invalid_request_error", code=None, param=None, headers=None):
    return reply(status, {"error": {"message": message, "type": type, "param": param, "code": code}}, headers=headers)


def rate_limited(seconds=None):
    headers = seconds and {"Retry-After": str(seconds)}
    return error(429, "Too many images this minute.", type="requests", code="rate_limit_exceeded", headers=headers)


SLOW_DOWN = error(429, "Slow down.", type="requests", code="slow_down")
OVERLOADED = error(503, "Overloaded.", type="server_error", code="server_is_overloaded")
CRASHED = error(500, "The server had an error.", type="server_error")
BAD_KEY = error(401, f"Incorrect API key provided: {KEY}.", code="invalid_api_key")
NO_CREDIT = error(429, "No credit is left.", type="billing_error", code="credit_balance_exhausted")
NO_QUOTA = error(429, "Check your plan.", type="insufficient_quota")
NO_SUCH_MODEL = error(400, "The model does not exist.", code="model_not_found", param="model")
MODERATED = error(400, "Rejected by the safety system.", type="image_generation_user_error", code="moderation_blocked")
BAD_INPUT = error(400, "A transparent background needs png or webp.", code="invalid_value", param="background")


def images(*files):
    """Each is the bytes of an image, or a link such as compatible servers send."""
    data = [{"url": file} if isinstance(file, str) else {"b64_json": base64.b64encode(file).decode()} for file in files]
    return reply(200, {"created": 1, "data": data})


def takes_size(width, height):
    short, long = sorted((width, height))
    return short % 16 == long % 16 == 0 and long <= min(3840, 3 * short) and 655_360 <= short * long <= 8_294_400


def routes(scripts):
    async def generate(request):
        body = await request.json()
        script = scripts.find(body["prompt"])

        async def usual():
            if request.headers.get("Authorization") != f"Bearer {KEY}":
                return await BAD_KEY(request, None)
            if unknown := body.keys() & {"response_format", "style"}:
                return await error(400, f"Unknown parameter: {unknown}", code="unknown_parameter")(request, None)
            width, height = map(int, body.get("size", "auto").replace("auto", "1024x1024").split("x"))
            if not takes_size(width, height):
                return await error(400, "Invalid size.", code="invalid_value", param="size")(request, None)
            if (body.get("background"), body.get("output_format")) == ("transparent", "jpeg"):
                return await BAD_INPUT(request, None)
            script.accepted.append(body["model"])
            picture = base64.b64encode(media.image(width, height, body.get("output_format", "png"))).decode()
            return web.json_response({"created": int(time.time()), "data": [{"b64_json": picture}] * body.get("n", 1)})

        return await script.answer("openai", "submit", request, usual)

    return [web.post("/v1/images/generations", generate)]
