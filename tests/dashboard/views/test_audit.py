KEY = "stranded Deployment/shop/checkout"


def stranded(client):
    return [
        each["subject"]
        for each in client.get("/api/v1/clusters/prod/audit").json()["findings"]
        if each["id"] == "stranded"
    ]


def test_a_finding_is_muted_with_a_note_and_unmuted(prod, owner):
    assert "shop/checkout" in stranded(owner)
    owner.post("/c/prod/audit/mute/", {"finding": KEY, "note": "Moving to another pool"})
    assert "shop/checkout" not in stranded(owner)
    assert "Moving to another pool" in owner.get("/c/prod/audit/?muted=1").text
    owner.post("/c/prod/audit/mute/", {"finding": KEY})
    assert "shop/checkout" in stranded(owner)


def test_muting_needs_a_note_and_a_finding(prod, owner):
    assert owner.post("/c/prod/audit/mute/", {"finding": KEY, "note": " "}).status_code == 400
    assert owner.post("/c/prod/audit/mute/", {"finding": "stranded Pod/a/b", "note": "why"}).status_code == 404


def test_the_page_is_filtered_by_id(prod, owner):
    page = owner.get("/c/prod/audit/?id=blanket-toleration").text
    assert "private-tools" in page
    assert "shop/checkout" not in page
