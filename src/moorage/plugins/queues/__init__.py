"""TenantQueues: its arguments, its checks, and the gathering of room for a large workload."""
