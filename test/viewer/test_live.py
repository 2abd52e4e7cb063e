import re

import numpy as np
import pytest
from playwright.sync_api import expect

from stitch_inferencer_ros.nodes.bringup.availability import why_no_ros
from support.browser import address_in

if reason := why_no_ros():
    pytest.skip(reason, allow_module_level=True)

from support.ros import ONE_PROCESS, MonoGraph, repeat_until, wait_for

ARGUMENTS = {"masks": "{ns}/scope/tools", "viewer": "true", "node.viewer.port": 0, "node.history_mb": 3, **ONE_PROCESS}


def test_clicks_reach_the_graph_however_late_and_a_stopped_camera_is_marked(page, phantom):
    with MonoGraph(ARGUMENTS) as graph:
        graph.connect(masks=True).show_until_through(phantom.frame(0))
        page.goto(address_in(wait_for(lambda: "Open http" in graph.log and graph.log)))

        def show_on_the_page(index):
            frame = phantom.frame(index)
            while page.get_attribute("body", "data-frame") != str(graph.homographies[-1].sequence):
                graph.show(frame)
                page.wait_for_timeout(400)

        def click_late(pixel, shown, arrives_at):
            """Holds the request back while the scope moves on. Returns the new target in the frame after."""
            held, count = [], len(graph.targets[-1].targets)
            graph.show(phantom.frame(shown))
            show_on_the_page(shown)
            with page.route("**/api/marks", lambda route: held.append(route)):
                page.click_on(pixel)
                while not held:
                    page.wait_for_timeout(20)
                for index in range(shown + 1, arrives_at + 1):
                    graph.show(phantom.frame(index))
                with page.expect_response("**/api/marks") as answer:
                    held[0].continue_()
                assert answer.value.ok, answer.value.text()
            target = graph.show(phantom.frame(arrives_at))[1].targets[count]
            truth = phantom.track([pixel], arrives_at, start=shown)[0]
            assert np.linalg.norm(truth - pixel) > 3
            assert (target.x, target.y) == pytest.approx(truth, abs=1.5)

        click_late((150, 110), shown=0, arrives_at=3)
        expect(page.get_by_role("status")).to_be_hidden()
        click_late((180, 130), shown=3, arrives_at=20)  # by then, its frame has left the node's history
        expect(page.get_by_role("status")).to_contain_text("carried along on the map")

        alarm = page.get_by_role("alert")
        expect(alarm).to_contain_text(re.compile("Not live.*mask_node: no frames from"))
        expect(page.entry("Target 1")).to_contain_text("stale")
        repeat_until(lambda: graph.show(phantom.frame(20)), alarm.is_hidden, "the page to come back")
        page.get_by_label("Remove target 1").click()
        repeat_until(lambda: graph.show(phantom.frame(20)), lambda: len(graph.targets[-1].targets) == 1)
        assert graph.targets[-1].targets[0].id == 2
    expect(alarm).to_contain_text("Disconnected")
