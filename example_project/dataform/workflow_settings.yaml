defaultProject: library
defaultLocation: EU
defaultDataset: analytics
defaultAssertionDataset: assertions
