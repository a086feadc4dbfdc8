"""Files of each format, written by the formats' own libraries."""

import nibabel
import nrrd
import numpy as np
import SimpleITK
from pydicom import Dataset, FileMetaDataset, uid

SPACING = 3.0, 0.8, 0.5
ORIGIN = -20.0, 11.0, 7.5
LPS = np.array([[0.5, 0, 0, -20], [0, 0.8, 0, 11], [0, 0, 3, 7.5], [0, 0, 0, 1]])
"""From an index (x, y, z), as NIfTI and ITK count."""


def stored_as(array, order=(0, 1, 2), flips=(), affine=LPS):
    """The (z, y, x) array as (i, j, k) data in another layout, and its LPS affine."""
    data, affine = array.T.transpose(order), affine[:, [*order, 3]].copy()
    for axis in flips:
        data = np.flip(data, axis)
        affine[:, 3] += affine[:, axis] * (data.shape[axis] - 1)
        affine[:, axis] *= -1
    return data, affine


def nifti(path, data, affine=LPS, kind=nibabel.Nifti1Image):
    kind(data, np.diag([-1, -1, 1, 1]) @ affine, dtype=data.dtype).to_filename(path)
    return path


def nrrd_file(path, data, affine=LPS, **header):
    ras = np.diag([-1, -1, 1, 1]) @ affine
    geometry = {"space": "RAS", "space directions": ras[:3, :3].T, "space origin": ras[:3, 3]}
    nrrd.write(str(path), np.asarray(data), geometry | header)
    return path


def metaimage(path, data, affine=LPS):
    image, spacing = SimpleITK.GetImageFromArray(data.T), np.linalg.norm(affine[:3, :3], axis=0)
    image.SetSpacing(spacing)
    image.SetDirection((affine[:3, :3] / spacing).ravel())
    image.SetOrigin(affine[:3, 3])
    SimpleITK.WriteImage(image, path, useCompression=True)
    return path


def dicom(path, pixels, dtype=np.int16, **tags):
    header = Dataset()
    header.file_meta = FileMetaDataset()
    header.file_meta.TransferSyntaxUID = uid.ExplicitVRLittleEndian
    header.SOPClassUID, header.SOPInstanceUID = uid.CTImageStorage, uid.generate_uid()
    header.Modality, header.SeriesInstanceUID = "CT", "1.2.3"
    header.ImageOrientationPatient, header.PixelSpacing = [1, 0, 0, 0, 1, 0], list(SPACING[1:])
    if pixels is not None:
        header.set_pixel_data(
            np.ascontiguousarray(pixels, dtype), "MONOCHROME2", 8 * np.dtype(dtype).itemsize
        )
    for keyword, value in tags.items():
        setattr(header, keyword, value)
    header.save_as(path, enforce_file_format=True)
    return path


def series(folder, array, each=lambda z: {}, prefix=""):
    """Names, and instance numbers, say nothing of the order."""
    folder.mkdir(parents=True, exist_ok=True)
    for number, z in enumerate(np.random.default_rng(0).permutation(len(array)).tolist()):
        tags = {
            "ImagePositionPatient": [*ORIGIN[:2], ORIGIN[2] + z * SPACING[0]],
            "InstanceNumber": number,
        }
        dicom(folder / f"{prefix}{number}", array[z], **tags | each(z))
    return folder


def item(**tags):
    dataset = Dataset()
    dataset.update(tags)
    return dataset


def place_of(z, y, x):
    return (LPS @ [x, y, z, 1])[:3].round(6).tolist()


def box_contours(zs, ys, xs):
    """Rectangles around the voxels of these three ranges, as (z, y, x) corners."""
    top, bottom, left, right = ys[0] - 0.4, ys[-1] + 0.4, xs[0] - 0.4, xs[-1] + 0.4
    return [[(z, top, left), (z, top, right), (z, bottom, right), (z, bottom, left)] for z in zs]


def rtstruct(path, structures, of="1.2.3", frame="1.2.9", **tags):
    """`structures` gives each name's contours. They are numbered 2, 4 and so on."""
    numbered = [(2 * n, *own) for n, own in enumerate(structures.items(), 1)]
    study = item(RTReferencedSeriesSequence=[item(SeriesInstanceUID=of)])

    def contour(corners):
        points = [part for corner in corners for part in place_of(*corner)]
        return item(ContourGeometricType="CLOSED_PLANAR", ContourData=points)

    return dicom(
        path,
        None,
        SOPClassUID=uid.RTStructureSetStorage,
        Modality="RTSTRUCT",
        SeriesInstanceUID="1.2.77",
        ReferencedFrameOfReferenceSequence=[
            item(FrameOfReferenceUID=frame, RTReferencedStudySequence=[study] if of else [])
        ],
        StructureSetROISequence=[item(ROINumber=n, ROIName=name) for n, name, _ in numbered],
        ROIContourSequence=[
            item(ReferencedROINumber=n, ContourSequence=list(map(contour, own)))
            for n, _, own in numbered
        ],
        **tags,
    )


def segmentation(path, masks, of="1.2.3", **tags):
    """A fractional SEG of these named masks, without their empty frames."""
    frames = [
        (n, z, mask[z])
        for n, mask in enumerate(masks.values(), 1)
        for z in range(len(mask))
        if mask[z].any()
    ]
    groups = [
        item(
            PlanePositionSequence=[item(ImagePositionPatient=place_of(z, 0, 0))],
            SegmentIdentificationSequence=[item(ReferencedSegmentNumber=n)],
        )
        for n, z, _ in frames
    ]
    return dicom(
        path,
        np.squeeze([255 * pixels for *_, pixels in frames]),
        SOPClassUID=uid.SegmentationStorage,
        Modality="SEG",
        SeriesInstanceUID="1.2.78",
        SegmentationType="FRACTIONAL",
        SegmentSequence=[
            item(SegmentNumber=n, SegmentLabel=name) for n, name in enumerate(masks, 1)
        ],
        ReferencedSeriesSequence=[item(SeriesInstanceUID=of)],
        PerFrameFunctionalGroupsSequence=groups,
        **tags,
    )
