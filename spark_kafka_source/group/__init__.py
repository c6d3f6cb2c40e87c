"""Consumer groups. All of this runs on the driver."""
