"""Architectures, the Trainer set-up and export. Every network in the project trains through here."""
