"""The shipped patterns classify user-agent strings. The expected kinds are model-labelled."""

import json

import pytest

DEVICES_BY_USER_AGENT = {
    "Mozilla/5.0 (Windows NT 10.0; Win64; x64) AppleWebKit/537.36 Chrome/126.0.0.0 Safari/537.36": "desktop",
    "Mozilla/5.0 (X11; CrOS x86_64 14541.0.0) AppleWebKit/537.36 Chrome/126.0.0.0 Safari/537.36": "desktop",
    "Mozilla/5.0 (iPhone; CPU iPhone OS 17_5 like Mac OS X) Version/17.5 Mobile/15E148 Safari/604.1": "mobile",
    "Mozilla/5.0 (iPad; CPU OS 17_5 like Mac OS X) Version/17.5 Mobile/15E148 Safari/604.1": "tablet",
    "Mozilla/5.0 (Linux; Android 10; K) Chrome/126.0.0.0 Mobile Safari/537.36": "mobile",
    "Mozilla/5.0 (Linux; Android 10; K) Chrome/126.0.0.0 Safari/537.36": "tablet",
    "Mozilla/5.0 (Linux; Android 10; CUBOT X30) Chrome/96.0 Mobile Safari/537.36": "mobile",
    "Mozilla/5.0 (Linux; Android 6.0.1; Nexus 5X) Mobile Safari/537.36 (compatible; Googlebot/2.1)": "bot",
    "Mozilla/5.0 (X11; Linux x86_64) HeadlessChrome/126.0.0.0 Safari/537.36": "bot",
    "curl/8.5.0": "bot",
    "Mozilla/5.0 (SMART-TV; Linux; Tizen 6.0) SamsungBrowser/4.0 TV Safari/537.36": "tv",
    "Mozilla/5.0 (Linux; Android 9; AFTMM) Silk/120.4 Mobile Safari/537.36": "tv",
    "Mozilla/5.0 (Windows NT 10.0; Win64; x64; Xbox; Xbox One) Edge/44.18363": "other",
    "android": "mobile",
    "fridge": "other",
    "": "unknown",
}


@pytest.mark.slow
def test_user_agents_are_classified_in_first_and_incremental_builds(headrace):
    csv_lines = (f'u,/,1700000000,"{agent}"\n' for agent in DEVICES_BY_USER_AGENT)
    views = [{"context": {"userAgent": agent}} for agent in DEVICES_BY_USER_AGENT]
    views.append({"device": "tv", "user_agent": "curl/8.5.0"})
    json_lines = (
        json.dumps({"user_id": "v", "page_url": "/", "timestamp": 1710000000} | view) + "\n"
        for view in views
    )
    inputs = {
        "device.csv": "user_id,page_url,timestamp,device\n" + "".join(csv_lines),
        "nested.jsonl": "".join(json_lines),
        "agent.csv": "user_id,page_url,timestamp,User-Agent\nw,/,1720000000,Wget/1.21\n",
    }
    for name, content in inputs.items():
        headrace.load_file("clicks.events", name, content)
        headrace("run", "clicks")
    rows = headrace.fetch_all("select device from marts.click_events order by load_id, row_number")
    assert [device for (device,) in rows] == [*DEVICES_BY_USER_AGENT.values()] * 2 + ["tv", "bot"]
