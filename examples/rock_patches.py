"""Telling two rocks apart by their patches, and a texture map of one.

python examples/rock_patches.py [SCAN SCAN]
"""

import sys

import stand_ins

import gpuvoltex as gv

scans = sys.argv[1:] or stand_ins.rocks()

descriptor = gv.FusedTexture(levels=8)
table = gv.extract(scans, descriptor, patch=32, progress=True)

# With one scan for each rock, spatial blocks are held out, and never overlap the rest.
print(gv.evaluate(gv.classifier("rf"), table, "path"))

rock = gv.read(scans[0])
maps = gv.texture_maps(rock.array, ["contrast", "entropy"], levels=2, progress=True)
gv.write("rock_entropy.tif", maps["entropy"], like=rock)
gv.preview(rock, maps, "rock_patches.png")
