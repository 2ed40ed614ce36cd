"""The content of a sweep's report, as HTML and in a browser."""

import pytest
from selenium import webdriver
from selenium.webdriver.common.by import By
from selenium.webdriver.support.select import Select

import gatesim

STUDY = {
    "process": {"discordance": [0.05, 0.1], "gain": [0, 0.02], "rho": [0, 0.3, 0.8]},
    "rows": [500, 2000],
    "replicates": 20_000,
    "rules": {"mcnemar": None, "<b>safe</b>": {"kind": "robust"}},
}


@pytest.fixture
def result(working_directory):
    return gatesim.sweep(STUDY, output="s.nc")


def test_the_report_opens_with_a_question_an_answer_and_advice(cli, working_directory, result):
    assert cli("report", "s.nc").returncode == 0
    introduction = (
        (working_directory / "s.html")
        .read_text()
        .split('class="introduction">')[1]
        .split("</div>")[0]
    )
    question, *_, advice = introduction.split("</p>")[:-1]
    assert question.endswith("?")
    assert (
        f"{float(result.false_promotion.sel(rule='mcnemar').max()):.0%} under mcnemar"
        in introduction
    )
    assert advice.startswith("<p>Use &lt;b&gt;safe")


def test_at_selects_the_displayed_coordinates(cli, result):
    stdout = cli("report", "s.nc", "--at", "rows=500", "--at", "discordance=0.05").stdout
    expected = result.false_promotion.sel(
        rule="mcnemar", rows=500, discordance=0.05, gain=0, rho=0.8
    )
    assert "rows 500, discordance 0.05" in stdout
    assert f"{expected.item():.3f}" in stdout
    rejected = cli("report", "s.nc", "--at", "rho=0.9")
    assert (rejected.returncode, "0.8" in rejected.stderr) == (2, True)


@pytest.fixture
def browser():
    options = webdriver.ChromeOptions()
    for flag in (
        "headless",
        "no-sandbox",
        "disable-background-networking",
        "host-resolver-rules=MAP * ~NOTFOUND",
    ):
        options.add_argument(f"--{flag}")
    with webdriver.Chrome(options, webdriver.ChromeService("/usr/bin/chromedriver")) as driver:
        yield driver


@pytest.mark.browser
def test_the_pages_menus_redraw_it_offline(cli, working_directory, result, browser):
    cli("report", "s.nc")
    browser.get((working_directory / "s.html").as_uri())
    power = browser.find_element(By.XPATH, "//section[h2='Power']")
    plot = power.find_element(By.CLASS_NAME, "js-plotly-plot")
    Select(power.find_element(By.NAME, "discordance")).select_by_index(0)
    for index, rho, dash in ((0, 0, "solid"), (2, 0.8, "dash")):
        Select(power.find_element(By.NAME, "rho")).select_by_index(index)
        trace = browser.execute_script("return arguments[0].data[0]", plot)
        expected = result.power.sel(rule="mcnemar", discordance=0.05, gain=0.02, rho=rho)
        assert trace["y"] == pytest.approx(expected.values.ravel(), abs=0.001)
        assert trace["line"]["dash"] == dash  # dashed where the rule breaks its level
    assert "<b>safe</b>" in plot.text
    assert not [entry for entry in browser.get_log("browser") if entry["level"] == "SEVERE"]
