"""What driving projects need besides CARLA's client."""

import pytest

from compatkit.matrix.rules import load_rules
from tests.runtime.differential import packages
from tests.runtime.environments import NEW, OLD

pytestmark = pytest.mark.network


def test_vectors_in_the_plane_have_a_cross_product(differential):
    program = """
        import numpy as np
        flat, solid = np.arange(8.0).reshape(4, 2), np.arange(12).reshape(4, 3)
        for product in [
            np.cross([1, 2], [3, 4]),
            np.cross(flat, [1, -1]),
            np.cross(flat, solid),
            np.cross(solid.T, flat, axisa=0, axisc=0),
            np.cross(flat.T, flat.T[::-1], axis=0),
            np.cross(solid, [0, 0, 1]),
        ]:
            print(product.shape, product.dtype, (product + 0).tolist())  # The sign of a zero may differ.
        try:
            np.cross([1, 2, 3, 4], [1, 2])
        except ValueError:
            print("refused")
    """
    differential.check("numpy-plane-cross", program, new=NEW, old=OLD, fails_with="3-dimensional vectors")


@pytest.mark.exhaustive
def test_parl_builds_on_a_paddle_without_fluid(differential):
    program = """
        import paddle, parl
        class Model(parl.Model):
            def __init__(self):
                super().__init__()
                self.layer = paddle.nn.Linear(3, 2)
        print([weights.shape for weights in Model().get_weights().values()])
    """
    where = packages("3.8", "parl==2.0.4 paddlepaddle==2.6.2 protobuf==3.20.3 setuptools", contained=True)
    run = differential.check("parl-finds-paddle", program, new=where, old=None, fails_with="no attribute 'Model'")
    assert run.out.splitlines()[-1] == "[(3, 2), (2,)]"


@pytest.mark.exhaustive
@pytest.mark.parametrize(
    "statement",
    [
        "pygame.surfarray.blit_array(surface, numpy.zeros((4, 4, 3), 'uint8'))",
        "pygame.surfarray.pixels3d(surface)",
        "pygame.transform.smoothscale(surface, (8, 8))",
        "pygame.Surface((4, 4), pygame.SRCALPHA)",
    ],
)
def test_each_symptom_of_pygame_1_without_a_display_is_real(differential, catalog, statement):
    program = f"import numpy, pygame\nsurface = pygame.display.set_mode((4, 4))\n{statement}"
    old, new = (
        differential.run(packages("3.7", f"pygame=={version} numpy"), program, env={"SDL_VIDEODRIVER": "dummy"})
        for version in ("1.9.6", "2.0.1")
    )
    assert any(symptom in old.err for symptom in load_rules(catalog)["pygame-headless-depth"].symptom), old.err
    assert new.status == 0, new.err
