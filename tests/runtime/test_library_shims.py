from pathlib import Path

import pytest

from compatkit.matrix.shims import load_shims
from tests.runtime.differential import packages
from tests.runtime.environments import NEW, OLD

pytestmark = pytest.mark.network

# As protoc 3.14 wrote it.
FILES = {"step_pb2.py": (Path(__file__).parent / "programs" / "step_pb2.txt").read_text()}
CASES = {
    "aiohttp-moved-modules": (
        "No module named 'aiohttp.frozenlist'",
        """
        import asyncio
        from aiohttp.frozenlist import FrozenList
        import aiohttp.signals
        class Signal(aiohttp.signals.Signal):
            pass
        async def listener(value):
            print("heard", value)
        signal = Signal(owner=None)
        signal.append(listener)
        signal.freeze()
        asyncio.run(signal.send(3))
        print(list(FrozenList([1])), signal.frozen)
        """,
    ),
    "protobuf-old-generated-code": (
        "Descriptors cannot be created directly",
        """
        import pickle, step_pb2
        from google.protobuf.internal import api_implementation
        step = step_pb2.Step(observation=[0.5], outcome=step_pb2.DONE, info={"lives": 3})
        step.took.seconds = 2
        print(step.SerializeToString(), step_pb2.Outcome.Name(1), step_pb2._STEP.full_name)
        print(pickle.loads(pickle.dumps(step)) == step, api_implementation.Type() != "python")
        """,
    ),
    "protobuf-json-default-fields": (
        "unexpected keyword argument 'including_default_value_fields'",
        """
        from google.protobuf import json_format, type_pb2
        message = type_pb2.EnumValue(name="done")
        print(sorted(json_format.MessageToDict(message, including_default_value_fields=True).items()))
        print(json_format.MessageToJson(message, including_default_value_fields=False))
        """,
    ),
    "pyyaml-load-default-loader": (
        "missing 1 required positional argument: 'Loader'",
        """
        import yaml
        print(yaml.load("size: !!python/tuple [84, 84]"), list(yaml.load_all("1\\n---\\n2")))
        try:
            yaml.load("!!python/object/apply:builtins.len [[1]]")
        except yaml.YAMLError:
            print("calls are still refused")
        """,
    ),
    "pandas-append": (
        "has no attribute 'append'",
        """
        import pandas as pd
        log = pd.DataFrame({"episode": [1], "reward": [0.5]})
        for joined in (
            log.append({"episode": 2, "reward": 1.5}, ignore_index=True),
            log.append(pd.Series({"episode": 3, "reward": 2.5}, name="last")),
            log.append([{"episode": 4, "reward": 0.0}]),
            log.append([log, log], ignore_index=True),
            log.append(pd.DataFrame({"loss": [9.0]}), sort=False),
            log.reward.append(pd.Series([7.0]), ignore_index=True),
        ):
            print(joined.index.tolist(), joined.values.tolist())
        """,
    ),
    "pandas-renamed-methods": (
        "has no attribute 'iteritems'",
        """
        import pandas as pd
        log = pd.DataFrame({"a": [1, 2], "b": [3, 4]})
        print([name for name, _ in log.iteritems()], list(log.a.iteritems()), pd.np.pi)
        print(log.as_matrix().tolist(), log.as_matrix(["b"]).tolist(), log.a.as_matrix().tolist())
        print(log.get_values().tolist(), log.applymap(lambda value: -value).values.tolist())
        """,
    ),
    "scipy-misc-images": (
        "cannot import name 'imresize'",
        """
        import numpy as np
        from scipy.misc import imresize, imread, imrotate, imsave, toimage
        frame = np.random.RandomState(0).randint(0, 256, (10, 8, 3)).astype(np.uint8)
        for image in (frame, frame[..., 0], frame.mean(2) / 255, frame / 255, frame.transpose(2, 0, 1)):
            for size in ((4, 5), [5, 4, 1], 50, 0.75):
                print(imresize(image, size).tolist(), imresize(image, size, interp="nearest").tolist())
        print(imresize(frame.mean(2), (2, 2), mode="F").round(2).tolist(), imrotate(frame[:8], 90).tolist())
        imsave("frame.png", frame / 510)
        print(imread("frame.png").tolist(), imread("frame.png", flatten=True).dtype)
        print(np.array(toimage(frame[..., 0] / 255, cmin=0, cmax=2)).tolist())
        """,
    ),
    "scipy-moved-names": (
        "cannot import name 'logsumexp'",
        """
        from scipy.misc import logsumexp, comb
        import scipy, scipy.integrate as integrate, scipy.signal
        print("%.9f" % logsumexp([1, 2]), comb(5, 2), scipy.signal.gaussian(3, 1).round(9).tolist())
        print(scipy.zeros(2).tolist(), scipy.sqrt(-4), integrate.trapz([1, 3]), integrate.cumtrapz([1, 3]).tolist())
        for samples in ([1, 4, 2, 8, 5], [1, 4, 2, 8], [1, 4]):
            steps = [index ** 2 for index in range(len(samples))]
            for options in ({}, {"x": steps}, {"even": "first", "dx": 2}, {"even": "last"}):
                print("%.9f" % integrate.simps(samples, **options))
        """,
    ),
    "pillow-antialias": (
        "has no attribute 'ANTIALIAS'",
        """
        from PIL import Image
        image = Image.frombytes("L", (4, 4), bytes(range(0, 160, 10)))
        print([image.resize((2, 2), way).tobytes() for way in (Image.ANTIALIAS, Image.LINEAR, Image.CUBIC)])
        """,
    ),
    "pillow-text-size": (
        "has no attribute 'textsize'",
        """
        from PIL import Image, ImageDraw, ImageFont
        font = getattr(ImageFont, "load_default_imagefont", ImageFont.load_default)()
        draw = ImageDraw.Draw(Image.new("RGB", (9, 9)))
        print(draw.textsize("reward", font), draw.textsize("two\\nlines", font=font, spacing=2), font.getsize("Q"))
        """,
    ),
    "jinja2-moved-names": (
        "cannot import name 'escape'",
        """
        from jinja2 import escape, Environment, Markup, contextfilter
        from markupsafe import soft_unicode
        pages = Environment()
        pages.filters["scaled"] = contextfilter(lambda context, value: value * context["scale"])
        print(escape("<a>"), escape(Markup("<b>")), soft_unicode(1), pages.from_string("{{2|scaled}}").render(scale=3))
        """,
    ),
}


@pytest.mark.parametrize("shim", CASES)
def test_old_code_gives_the_old_result(differential, shim):
    fails_with, program = CASES[shim]
    run = differential.check(shim, program, new=NEW, old=OLD, fails_with=fails_with, files=FILES)
    assert run.fired == (shim,)


def test_a_generated_module_that_fails_for_another_reason_still_fails(differential):
    files = {"other_pb2.py": "DESCRIPTOR = None\nraise TypeError('something else')"}
    run = differential.run(NEW, "import other_pb2", ["protobuf-old-generated-code"], files=files)
    assert (run.status, run.fired) == (1, ())
    assert run.err.endswith("TypeError: something else\n")


def test_unsafe_yaml_is_restored_only_by_its_own_shim(differential):
    program = """
        import yaml
        print(yaml.load("!!python/object/apply:builtins.len [[1, 2]]"))
    """
    old = packages("3.7", "pyyaml==3.13")
    options = {"fails_with": "could not determine a constructor", "also": ["pyyaml-load-default-loader"]}
    differential.check("pyyaml-unsafe-load", program, new=NEW, old=old, **options)


def test_old_text_sizes_for_a_scalable_font(differential):
    program = """
        import os, sysconfig
        from PIL import Image, ImageDraw, ImageFont
        file = os.path.join(sysconfig.get_path("purelib"), "font_roboto/files/Roboto-Regular.ttf")
        font = ImageFont.truetype(file, 30)
        draw = ImageDraw.Draw(Image.new("RGB", (9, 9)))
        for text in ("reward", "jog Q", ""):
            print(font.getsize(text), font.getoffset(text), draw.textsize(text, font, stroke_width=2))
        print(draw.textsize("two\\nlines", font), font.getsize_multiline("a\\njg", spacing=1))
    """
    new, old = (packages("3.8", f"pillow=={version} font-roboto==0.0.1") for version in ("10.0.0", "9.5.0"))
    differential.check("pillow-text-size", program, new=new, old=old, fails_with="has no attribute 'getsize'")


EVERYDAY = """
    import collections, configparser, fractions, inspect, random, threading, time, unittest
    import aiohttp, importlib_metadata, jinja2, numpy, pandas, prometheus_client, yaml
    import scipy.integrate, scipy.signal, scipy.stats
    from google.protobuf import json_format, type_pb2
    from PIL import Image, ImageDraw
    random.seed(3)
    print(random.randint(0, 99), random.sample(range(9), 2), yaml.safe_load("a: 1"), numpy.array([[1, 2]]).shape)
    print(pandas.DataFrame({"a": [1, 2]}).describe().shape, json_format.MessageToDict(type_pb2.EnumValue(name="a")))
    print(len(inspect.getmembers(pandas.DataFrame)) > 0)
"""


@pytest.mark.parametrize("where", [OLD, NEW], ids=["old", "new"])
def test_no_shim_fires_or_changes_a_program_that_needs_none(differential, catalog, where):
    shimmed = differential.run(where, EVERYDAY, list(load_shims(catalog)))
    plain = differential.run(where, EVERYDAY)
    assert (shimmed.status, shimmed.fired, shimmed.out) == (0, (), plain.out), shimmed.err
    assert "compatkit" not in shimmed.err
