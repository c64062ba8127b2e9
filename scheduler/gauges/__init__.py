"""What hosts have measured for the placing of pipelines: free CPU, and bandwidth to their peers."""
