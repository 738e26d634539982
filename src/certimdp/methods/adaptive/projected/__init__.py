"""What each bound would say after more calls, if the frequencies stayed as they are."""
