"""The Scenarios page, running real scripted agents."""

from playwright.sync_api import expect

PASTED = """\
agents:
  - id: <b>shop</b>
    command: touch ran
flow:
  - {from: me, to: <b>shop</b>, message: "<img src=x>", expect: {response_contains: paper}}
"""


def steps(page):
    return page.get_by_role("list", name="Steps").get_by_role("link")


def statuses(page):
    return steps(page).locator("> .pill")


def test_stepping_through_a_bundled_scenario(visit, link):
    page = visit(link, "scenarios")
    selection, status = page.get_by_label("Selection"), page.locator(".scenarios .toolbar [role=status]")
    page.get_by_role("button", name="planner, scripted").click()
    expect(selection).to_contain_text("Plan a trip")

    page.keyboard.press("s")
    expect(statuses(page)).to_have_text(["passed", "next", "to do"])
    expect(selection.get_by_label("Detail", exact=True).first).to_contain_text("Which day do you want to leave?")
    page.reload()
    expect(status).to_contain_text("paused before step 2")

    page.get_by_role("button", name="Run", exact=True).click()
    expect(status).to_contain_text("4 passed")
    expect(page.get_by_label("The whole run")).to_contain_text("exactly 1 delegation")
    page.get_by_role("button", name="planner → airline").press("Enter")
    expect(selection.locator(".detail")).to_contain_text("Flight 1351")
    status.get_by_role("link", name="Watch run").click()
    assert "#/watch?run=" in page.url


def test_a_copy_with_its_policy_is_previewed_and_then_enforced(visit, link):
    page = visit(link, "scenarios?scenario=leak")
    page.get_by_role("button", name="Edit a copy").click()
    expect(page.get_by_label("Scenario YAML")).to_be_visible()
    page.get_by_role("button", name="Run", exact=True).click()
    expect(statuses(page)).to_have_text(["passed"] * 3)
    expect(page.locator(".graph-edge.bad")).to_contain_text("2. deny")
    expect(page.locator(".graph-edge.warning")).to_contain_text("1. warn")

    page.get_by_label("Policy", exact=True).select_option("Enforce the policy")
    page.get_by_role("button", name="Run", exact=True).click()
    expect(statuses(page)).to_have_text(["passed", "failed", "skipped"])
    steps(page).nth(1).click()
    expect(page.get_by_label("Selection")).to_contain_text("The call was blocked.")


def test_pasted_yaml_is_refused_at_its_line_and_runs_once_it_is_mended(visit, link):
    page = visit(link, "scenarios")
    dragged = page.evaluate_handle(
        "(text) => { const data = new DataTransfer(); data.items.add(new File([text], 'a.yaml')); return data; }",
        PASTED,
    )
    page.locator(".scenarios .graph").dispatch_event("drop", {"dataTransfer": dragged})
    expect(page.get_by_label("Pasted YAML")).to_contain_text("a2atap web SCENARIO")
    expect(page.get_by_role("button", name="Line 3 of the scenario")).to_be_visible()
    expect(page.get_by_role("button", name="Run", exact=True)).to_be_disabled()

    page.get_by_label("Scenario YAML").fill(PASTED.replace("    command: touch ran\n", ""))
    page.keyboard.press("Control+Enter")
    expect(statuses(page)).to_have_text(["failed"])
    expect(steps(page)).to_contain_text('me → <b>shop</b>"<img src=x>"expected "paper"')
    assert "shop" not in page.url
