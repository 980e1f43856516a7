# For a cluster that podfit reads from elsewhere: the chart makes only the reader's account, role and token.
readerOnly: true
