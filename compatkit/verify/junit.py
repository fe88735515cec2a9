"""Results as JUnit XML, for CI servers."""

from __future__ import annotations

import re
from collections.abc import Sequence
from xml.etree import ElementTree

from compatkit.verify.case import Case

_NOT_XML = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")


def junit_xml(suite_name: str, cases: Sequence[Case]) -> str:
    root = ElementTree.Element("testsuites")
    suite = ElementTree.SubElement(
        root,
        "testsuite",
        name=suite_name,
        tests=str(len(cases)),
        failures=str(sum(case.status == "failed" for case in cases)),
        errors="0",
        skipped=str(sum(case.status == "skipped" for case in cases)),
        time=f"{sum(case.seconds for case in cases):.1f}",
    )
    for case in cases:
        element = ElementTree.SubElement(
            suite, "testcase", classname=suite_name, name=case.name, time=f"{case.seconds:.1f}"
        )
        message = _NOT_XML.sub("", case.message)
        if case.status == "passed":
            ElementTree.SubElement(element, "system-out").text = message
        else:
            ElementTree.SubElement(element, "failure" if case.status == "failed" else "skipped", message=message)
    ElementTree.indent(root)
    return ElementTree.tostring(root, encoding="unicode", xml_declaration=True) + "\n"
