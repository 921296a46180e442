"""Adversarial robustness of head detectors (MPSN, Section 4.6 and Appendix A.3)."""
