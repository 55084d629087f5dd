"""The columns of each kind of table, in order. Add new ones at the end."""


def _spreads(metrics: str) -> str:
    return " ".join(f"{metric}_mean {metric}_sd" for metric in metrics.split())


def _intervals(changes: str) -> str:
    return " ".join(f"{change} {change}_low {change}_high" for change in changes.split())


_COLOURS = "h_r h_g h_b e_r e_g e_b glass_r glass_g glass_b"
_SURVEY = "cohort data status"
_GROUPS = "experiment method regime normalisation probe budget"
_PREDICTED = "experiment source partner folds budget cohort data training_data"
_CONTEXT = "seed cohort data status"
_CHANGE = f"metric baseline before after {_intervals('change')} n"
_CROP_FIGURES = " ".join(
    f"{_intervals(metric)} {metric}_sd" for metric in ("ap", "balanced_accuracy", "f1", "recall")
)
_NAMES = {
    "scores": f"""{_GROUPS} source partner target fold slide patient mcc dice hd_um hd95_um true_mm2
        pred_mm2 true_nodes pred_nodes found_nodes false_nodes missed unnormalised truth
        {_CONTEXT} false_objects false_mm2""",
    "summary": f"""{_GROUPS} source partner target n patients folds mcc_mean mcc_sd dice_mean
        dice_sd hd_um_mean hd_um_sd hd95_um_mean hd95_um_sd missed_slides unnormalised_slides
        transferred_slides true_nodes pred_nodes found_nodes false_nodes in_domain paired_slides
        mcc_change mcc_change_low mcc_change_high margin verdict more_patients note {_CONTEXT}
        comparison verdict_reason mcc_slides mcc_reference mcc_compared node_free_slides
        false_mm2_mean {_intervals("found_change false_change false_mm2_change")} failed_patients
        failure_rate_high""",
    "remedies": f"""{_GROUPS} baseline source target n mcc_before mcc_after {_intervals("gain")}
        verdict_before verdict_after {_CONTEXT}""",
    "tests": f"""{_GROUPS} source partner metric test n statistic p blocks slides_left_out note
        {_CONTEXT}""",
    "posthoc": f"{_GROUPS} source partner metric scanner_a scanner_b p test n {_CONTEXT}",
    "consistency": f"""{_GROUPS} source partner home target fold slide patient registered dice
        in_domain_mm2 target_mm2 in_domain_nodes target_nodes note {_CONTEXT}""",
    "consistency_summary": f"""{_GROUPS} source partner home target n dice_mean dice_sd area_ratio
        same_node_count failed_registrations both_empty {_CONTEXT}""",
    "ranking": f"""{_GROUPS} league rank needs mcc_cross_scanner mcc_worst_pair mcc_in_domain
        counts_reference consistency_dice baseline
        {_intervals("gain from_baseline_in_domain in_domain_change")}
        gap_closed patients p p_holm seeds mcc_cross_scanner_sd_over_seeds {_CONTEXT} comparison
        mcc_before mcc_after false_mm2_cross_scanner""",
    "scans": """slide scanner patient mpp mpp_y mpp_from width_px height_px overview_mpp
        overview_width_px overview_height_px icc scanned_mm2 annotated_mm2 annotated_unscanned_mm2
        nodes truth place problem cohort data white_unscanned_mm2 black_unscanned_mm2 coverslip_mm2
        dust_mm2 ink_mm2""",
    "probes": f"{_GROUPS} kind strength side target {_CHANGE} repeats change_sd {_CONTEXT}",
    "probe_pairs": f"{_GROUPS} kind strength in_domain target {_CHANGE} {_CONTEXT}",
    "readings": f"{_GROUPS} in_domain target finding meaning evidence {_CONTEXT}",
    "cases": "case domain tumour scanner label crops problem cohort data",
    "crop_scores": f"""{_GROUPS} target repeat side domain case crop label predicted score
        {_CONTEXT}""",
    "crop_summary": f"""{_GROUPS} target side crops cases repeats positive prevalence
        {_CROP_FIGURES} {_intervals("ap_matched ap_matched_change")}
        {_CONTEXT}""",
    "confusion": f"{_GROUPS} target side label predicted crops share {_CONTEXT}",
    "contrasts": f"{_GROUPS} side target {_CHANGE} repeats change_sd {_CONTEXT}",
    "agreement": f"""slide scanner patient kind annotator_a annotator_b mcc dice hd_um hd95_um
        missed {_SURVEY}""",
    "agreement_summary": f"kind scanner n {_spreads('mcc dice hd_um hd95_um')} {_SURVEY}",
    "stains": f"slide scanner {_COLOURS} note {_SURVEY}",
    "stains_summary": f"scanner n failed {_spreads(_COLOURS)} {_SURVEY}",
    "similarity": f"slide scanner_a scanner_b ms_ssim scales registration_quality note {_SURVEY}",
    "similarity_summary": f"scanner_a scanner_b n failed {_spreads('ms_ssim')} {_SURVEY}",
    "predictions": f"slide scanner nodes area_mm2 unnormalised files {_PREDICTED}",
    "nodes": f"slide scanner node area_mm2 {_PREDICTED}",
    "validation": f"""name {_GROUPS} needs measure targets validation_cross_scanner
        validation_in_domain validation_scores test_cross_scanner {_CONTEXT}
        validation_false_mm2""",
    "recommendation": """has name experiment measure targets validation_cross_scanner
        test_cross_scanner note caution budget data status""",
    "study_summary": f"""name {_GROUPS} source partner target n {_spreads("mcc hd_um")}
        missed_slides test p source_choice {_CONTEXT}""",
    "study_posthoc": f"""name {_GROUPS} source partner metric scanner_a scanner_b p test n
        {_CONTEXT}""",
}
COLUMNS = {kind: names.split() for kind, names in _NAMES.items()}
