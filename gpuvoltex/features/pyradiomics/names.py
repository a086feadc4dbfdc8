"""The name that pyradiomics gives each feature, and the tag that it is computed under."""


def _paired(text: str) -> dict[str, str]:
    return dict(pair.split("=") for pair in text.split())


def _emphases(prefix: str, small: str, large: str, thing: str, tags: str) -> dict[str, str]:
    """`tags` are IBSI's letters for the small and the large, and for what has a grey level."""
    little, big, kind = tags.split()
    names = {"GrayLevelNonUniformity": "glnu", "GrayLevelVariance": "gl_var"}
    for grey in "Low", "High":
        names[f"{grey}GrayLevel{thing}Emphasis"] = f"{grey[0].lower()}g{kind}e"
        for size, letters in (small, little), (large, big):
            names[f"{size}Emphasis"] = f"{letters}e"
            names[f"{size}{grey}GrayLevelEmphasis"] = f"{letters}{grey[0].lower()}ge"
    return {name: f"{prefix}_{tag}" for name, tag in names.items()}


CLASSES = {
    "shape": _paired(
        """Elongation=pca_elongation Flatness=pca_flatness LeastAxisLength=pca_least_axis
        MajorAxisLength=pca_maj_axis MinorAxisLength=pca_min_axis Maximum3DDiameter=diam
        Maximum2DDiameterSlice=diam_z Maximum2DDiameterColumn=diam_y Maximum2DDiameterRow=diam_x
        MeshVolume=volume VoxelVolume=vol_approx SurfaceArea=area_mesh SurfaceVolumeRatio=av
        Sphericity=sphericity Compactness1=comp_1 Compactness2=comp_2
        SphericalDisproportion=sph_dispr"""
    ),
    "shape2D": _paired(
        """Elongation=pca_elongation MajorAxisLength=pca_maj_axis MinorAxisLength=pca_min_axis
        MaximumDiameter=diam MeshSurface=surface PixelSurface=pixels Perimeter=perimeter
        PerimeterSurfaceRatio=ratio Sphericity=sphericity SphericalDisproportion=sph_dispr"""
    ),
    "firstorder": _paired(
        """10Percentile=p10 90Percentile=p90 Energy=energy TotalEnergy=total_energy Entropy=entropy
        InterquartileRange=iqr Kurtosis=kurt Maximum=max Mean=mean MeanAbsoluteDeviation=mad
        Median=median Minimum=min Range=range RobustMeanAbsoluteDeviation=rmad RootMeanSquared=rms
        Skewness=skew Uniformity=uniformity Variance=var StandardDeviation=deviation"""
    ),
    "glcm": _paired(
        """Autocorrelation=cm_auto_corr ClusterProminence=cm_clust_prom ClusterShade=cm_clust_shade
        ClusterTendency=cm_clust_tend Contrast=cm_contrast Correlation=cm_corr
        DifferenceAverage=cm_diff_avg DifferenceEntropy=cm_diff_entr DifferenceVariance=cm_diff_var
        Id=cm_inv_diff Idm=cm_inv_diff_mom Idmn=cm_inv_diff_mom_norm Idn=cm_inv_diff_norm
        Imc1=cm_info_corr1 Imc2=cm_info_corr2 InverseVariance=cm_inv_var JointAverage=cm_joint_avg
        JointEnergy=cm_energy JointEntropy=cm_joint_entr MCC=mcc MaximumProbability=cm_joint_max
        SumAverage=cm_sum_avg SumEntropy=cm_sum_entr SumSquares=cm_joint_var"""
    ),
    "gldm": _emphases("ngl", "SmallDependence", "LargeDependence", "", "ld hd c")
    | _paired(
        """DependenceEntropy=ngl_dc_entr DependenceNonUniformity=ngl_dcnu
        DependenceNonUniformityNormalized=ngl_dcnu_norm DependenceVariance=ngl_dc_var"""
    ),
    "glrlm": _emphases("rlm", "ShortRun", "LongRun", "Run", "sr lr r")
    | _paired(
        """GrayLevelNonUniformityNormalized=rlm_glnu_norm RunEntropy=rlm_rl_entr
        RunLengthNonUniformity=rlm_rlnu RunLengthNonUniformityNormalized=rlm_rlnu_norm
        RunPercentage=rlm_r_perc RunVariance=rlm_rl_var"""
    ),
    "glszm": _emphases("szm", "SmallArea", "LargeArea", "Zone", "sz lz z")
    | _paired(
        """GrayLevelNonUniformityNormalized=szm_glnu_norm SizeZoneNonUniformity=szm_zsnu
        SizeZoneNonUniformityNormalized=szm_zsnu_norm ZoneEntropy=szm_zs_entr
        ZonePercentage=szm_z_perc ZoneVariance=szm_zs_var"""
    ),
    "ngtdm": {
        name: f"ngt_{name.lower()}"
        for name in ("Busyness", "Coarseness", "Complexity", "Contrast", "Strength")
    },
}
_ONLY_IF_NAMED = "Compactness1", "Compactness2", "SphericalDisproportion", "StandardDeviation"


def default_features(of_class: str) -> list[str]:
    """In pyradiomics' order, which is that of their methods, such as getMeanFeatureValue."""
    names = (name for name in CLASSES[of_class] if name not in _ONLY_IF_NAMED)
    return sorted(names, key=lambda name: f"{name}FeatureValue")
