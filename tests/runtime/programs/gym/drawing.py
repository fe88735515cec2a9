"""Prints a frame as one letter for every eighth pixel."""

from gym.envs.classic_control import rendering

viewer = rendering.Viewer(160, 96)
viewer.set_bounds(-2, 2, -1.2, 1.2)
rod, turn = rendering.make_capsule(1.3, 0.45), rendering.Transform(translation=(-0.9, -0.5))
rod.set_color(1, 0, 0)
rod.add_attr(rendering.Transform(scale=(1, 0.8)))
rod.add_attr(turn)
viewer.add_geom(rod)
viewer.draw_circle(0.43, color=(0, 0, 1)).add_attr(rendering.Transform(translation=(1.2, 0.5)))
viewer.draw_polygon([(0.5, -1.05), (1.9, -1.05), (1.3, -0.25)], color=(0, 1, 0))
viewer.draw_polyline([(-2, 0.9), (0, 0.9)], linewidth=5)
LETTERS = {(255, 255, 255): ".", (255, 0, 0): "r", (0, 255, 0): "g", (0, 0, 255): "b", (0, 0, 0): "#"}
for angle in (0, 1):
    turn.set_rotation(angle)
    frame = viewer.render(return_rgb_array=True)
    print(frame.shape, frame.dtype)
    for row in frame[4::8, 4::8].tolist():
        print("".join(LETTERS[tuple(pixel)] for pixel in row))
viewer.close()
