banner_text: Authorized use only
