from capgate.infra.settings import MB
from tests.support import media
from tests.support.client import refusal
from tests.support.uploads import OpenUpload
from tests.support.waiting import eventually


def test_the_operators_limits_on_bytes_and_pixels_are_exact_and_leave_nothing(launch):
    gateway = launch(max_upload_bytes=MB, max_image_pixels=64 * 48)
    tenant = gateway.tenant()
    with OpenUpload(tenant) as upload:
        assert upload.send_until_answered(most=64 * MB) < 64 * MB
        status, problem = upload.answer()
    assert (status, problem["detail"]) == (413, "The file is larger than the limit of 1 MB.")
    refusal(tenant.post("/v1/artifacts", content=iter([bytes(MB), b"!"])), 413, "too_large")
    problem = refusal(tenant.post("/v1/artifacts", content=media.image(64, 49)), 413, "too_large")
    assert "64 × 49 pixels" in problem["detail"]

    assert tenant.upload(bytes(MB))["size"] == MB
    assert tenant.upload(media.image(64, 48))["height"] == 48
    eventually(lambda: len(gateway.objects(tenant)) == 2)
