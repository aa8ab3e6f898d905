from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from tests.support.loopback import reply
from tests.support.waiting import eventually

TRACE, CALLER = "4bf92f3577b34da6a3ce929d0e0e4736", "00f067aa0ba902b7"


def test_one_trace_shows_a_whole_workflow(launch, receiver, script):
    collector = receiver.always("/v1/traces", reply(200, body=b""))
    tenant = launch(traces_url=collector, environment={"OTEL_BSP_SCHEDULE_DELAY": "100"}).tenant()
    keep = {"files": [{"path": "a.png", "source": "${{ steps.art.images[0].id }}"}]}
    steps = [
        {"id": "art", "capability": "image.generate", "input": {"prompt": script.prompt}},
        {"id": "keep", "capability": "drive.upload", "input": keep},
    ]
    headers = {"traceparent": f"00-{TRACE}-{CALLER}-01"}
    tenant.finish("workflow.run", {"steps": steps}, headers=headers, webhook_url=receiver.url + "/hook")

    def spans():
        batches = (ExportTraceServiceRequest.FromString(each.body) for each in receiver.at("/v1/traces"))
        scopes = (scope for batch in batches for each in batch.resource_spans for scope in each.scope_spans)
        return {span.span_id.hex(): span for scope in scopes for span in scope.spans if span.trace_id.hex() == TRACE}

    def paths():
        found = spans()

        def path(span_id):
            span = found.get(span_id)
            return f"{path(span.parent_span_id.hex())} > {span.name}" if span else span_id

        return set(map(path, found))

    run = f"{CALLER} > POST run > workflow.run"
    wanted = {
        f"{run} > image.generate > submit fal-image",
        f"{run} > image.generate > poll fal-image",
        f"{run} > drive.upload",
        f"{CALLER} > POST run > webhook job.succeeded",
    }
    eventually(lambda: wanted <= paths())
    _, trace, sender, _ = receiver.at("/hook")[0].headers["traceparent"].split("-")
    assert (trace, spans()[sender].name) == (TRACE, "webhook job.succeeded")
    assert script.prompt not in str(spans())
