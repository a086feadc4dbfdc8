"""gpuvoltex demo."""

import time

from gpuvoltex.cli.options import Running

_SHOWN = ("elbp_r2_xy_ni4", "elbp_r4_yz_rd8", "glcm_contrast_d1_mean", "aacm_entropy_d1_mean")


def demo(running: Running) -> None:
    """Generate solid textures, and describe each by the 200 values of the fused descriptor."""
    import gpuvoltex as gv
    from gpuvoltex import backends
    from gpuvoltex.datasets import make_textures

    descriptor = gv.FusedTexture().set_output(transform="pandas")
    running.apply_to(descriptor)
    made = make_textures(4, families=["interpolated"], distortions=["noisy"])
    descriptor.transform(made.volumes[:1])  # Compiles, so that the time below is the work's.
    started = time.perf_counter()
    table = descriptor.transform(made.volumes)
    each = (time.perf_counter() - started) / len(table)
    print(
        f"{len(table)} volumes of 64 x 64 x 64 gave {table.shape[1]} features each, in"
        f" {1e3 * each:.1f} ms a volume on the {backends.select(running.backend).name} backend."
        "\nThe mean of four of them in each class:\n"
    )
    print(table[list(_SHOWN)].groupby(made.labels).mean().round(3).to_string())
