"""What is on an overview and is not tissue: unscanned areas, coverslip edges, dust and ink."""
